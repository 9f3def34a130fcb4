"""Work on where pixels lie: smoothing, connected regions and the merging of neighbors."""
