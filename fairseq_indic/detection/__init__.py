"""Language identification: by script, and by a vote on character n-grams where languages share one."""
