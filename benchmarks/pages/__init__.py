"""Generated pages whose ink is known exactly: for tests, benchmarks and fitting the network."""
