"""The inner workings of the contract."""
