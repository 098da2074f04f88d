"""Fields, paging, transactions and claims on rows, for every layer that stores something."""
