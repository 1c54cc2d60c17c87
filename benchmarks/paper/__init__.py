"""The paper's experiments, on CIFAR-10 and STL-10."""
