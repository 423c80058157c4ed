-- The voucher that got us our mailbox, with the relay's stamp. They get it back if the relay loses its store.
ALTER TABLE relays ADD voucher BLOB;
