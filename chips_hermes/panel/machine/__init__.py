"""What Overview and Get started know of this machine, and what they check before they act."""
