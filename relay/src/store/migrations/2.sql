-- Format 2: vouchers.

-- The member by whose voucher this mailbox became a member's.
ALTER TABLE mailboxes ADD COLUMN sponsor BYTES;
-- Whether that voucher also made the mailbox, so that the sponsor may delete it.
ALTER TABLE mailboxes ADD COLUMN made BIGINT NOT NULL DEFAULT 0;

-- Every voucher that was redeemed. A row stays, so that its voucher admits nobody again.
CREATE TABLE vouchers (
    signer BYTES NOT NULL,
    voucher BYTES NOT NULL,
    holder BYTES NOT NULL,
    PRIMARY KEY (signer, voucher)
);
