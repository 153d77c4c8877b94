"""Which actions wait for a person, who decides, and the question that asks them."""
