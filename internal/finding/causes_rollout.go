package finding

// rolloutGroups are faults that show while a change is planned or rolled out.
var rolloutGroups []Group
