"""Scripts that measure speed, memory and statistical coverage. The tests import some of the simulations."""
