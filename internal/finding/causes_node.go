package finding

// nodeGroups are faults that sit on a node before any pull fails.
var nodeGroups []Group
