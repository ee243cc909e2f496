"""Stand-ins for the model and the billing service. Leave these out of your own copy."""
