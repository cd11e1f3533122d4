"""The one-class SVM and SVDD."""
