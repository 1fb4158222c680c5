"""What `codegen` must know of a model's SQL. The host writes the text."""
