//! The hnode transport, relay client and relay server.
