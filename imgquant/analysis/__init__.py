"""Back ends of the compare, cluster, elbow and explore commands."""
