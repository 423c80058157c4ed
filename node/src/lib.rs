//! Hand work from one coding agent to another.
