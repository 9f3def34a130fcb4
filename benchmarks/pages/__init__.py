"""Generated pages whose ink is known exactly: for tests, for benchmarks, and to fit the network of documents."""
