"""What is right: true distances, and the judge that holds a result to them."""
