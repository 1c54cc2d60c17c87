"""What two sides of the link must agree on: messages, signals, scenarios, bundles and images."""
