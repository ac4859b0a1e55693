"""What is random in an SCM: the law of each noise, and what the data leave open about a fitted function."""
