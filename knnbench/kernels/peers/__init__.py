"""Other libraries, each called the fastest way that its documentation offers."""
