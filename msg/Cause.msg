# One reason for the monitor's mode, for a program to read. MonitorStatus.causes has it in words.
# A code never changes its meaning. A later version may add codes, so act on the status's mode for one that is unknown.

# SAFE_STOP, unlatched: the vehicle may not start.
uint16 SHUT_DOWN=1
uint16 NO_CLOCK=2
uint16 TWO_CLOCKS=3
uint16 NOT_READY=4

# SAFE_STOP, latched.
uint16 PERCEPTION_LOST=20
uint16 MONITOR_BROKEN=21
uint16 BLINDNESS_LASTS=22
uint16 UNCERTAINTY_LASTS=23
uint16 DRIVER_INATTENTIVE=24
uint16 LATCHED=25
uint16 LIMIT_IGNORED=26

# DEFENSIVE: redundancy or an input is lost, so the speed is capped.
uint16 PERCEPTION_INTERRUPTED=40
uint16 MONITOR_ERROR=41
uint16 MONITOR_STALLED=42
uint16 SCENE_VANISHED=43
uint16 SCENE_UNCERTAIN=44
uint16 NO_SECOND_OPINION=45
uint16 SOURCES_DISAGREE=46
uint16 OBJECTS_WITH_NAN=47
uint16 EGO_STALE=48
uint16 EGO_CONTRADICTED=49
uint16 TRANSFORM_STALE=50
uint16 NO_TRANSFORM=51
uint16 NO_CAMERA_INFO=52
uint16 OUTPUT_UNHEARD=53

# DEFENSIVE: the clear distance is short of the stopping distance.
uint16 HELD_AT_REST=70
uint16 LOST_OBJECT=71
uint16 CAMERA_ONLY_OBJECT=72
uint16 WITHHELD_OBJECT=73
uint16 DOUBTFUL_OBJECT=74
uint16 UNCERTAIN_PLACE=75
uint16 PATH_UNSEEN=76
uint16 SHORT_SIGHT=77
uint16 LOW_RATE=78

# These change no mode, and only explain the one in force.
uint16 SOURCE_UNHEALTHY=100
uint16 RECOVERING=101
uint16 RELAPSED=102
uint16 PAST_A_LIMIT=103
uint16 NEW_RUN=104
uint16 CLOCK_STOPPED=105

# One of the constants. It is 0 only in a status that is played from a recording older than the codes.
uint16 code
# The name of the source that it concerns. Empty if it concerns no single source.
string source
# The monitor's id of the object that it concerns, as in the published objects. 0 if it concerns no single object.
uint64 object_id
# Since when it has stood, on the clock of the status's header.
builtin_interfaces/Time since
