"""The built-in adapters. Not public: the relay finds them through entry points."""
