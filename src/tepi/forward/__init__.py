"""From potentials in the wall to signals at the electrodes."""
