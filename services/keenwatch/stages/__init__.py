"""The four stateless stages. Each call takes a list of requests and gives a result for each."""
