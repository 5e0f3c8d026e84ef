"""What is measured. A row is a function from a `Bench` to its measurements, which carry their targets."""
