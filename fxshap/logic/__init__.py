"""Explanations, relevancy and adversarial examples, written once over any oracle."""
