//! Addresses, identities and sealing for hnode.
