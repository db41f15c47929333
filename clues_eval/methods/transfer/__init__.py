"""The method `transfer`: small heads over frozen models that were already tuned on other labelled data."""
