# What the monitor has decided. Published at 20 Hz, and at once when the mode or a source's health changes.
# It is a heartbeat: treat its absence as SAFE_STOP.

uint8 NOMINAL=0
uint8 DEFENSIVE=1
uint8 SAFE_STOP=2

std_msgs/Header header
uint8 mode
# False until perception has been healthy for a while. The mode is then SAFE_STOP, and is not latched.
bool ready
# Whether the stop waits for the reset service.
bool latched
# Whether comfortable braking will not do for this stop: there is no room for it, or the vehicle has not slowed.
bool emergency
# Whether the driver is asked to take over. Only with a driver monitor.
bool take_over
# Whether the monitor only reports, and commands nothing.
bool shadow
# The probability, 0 to 1, that the planner is wrong about the path within the stopping distance.
float32 risk
# In m/s, in either direction. Infinite when there is none.
float32 speed_limit
# Empty while no source is healthy.
string trusted_source
# Why the mode is not NOMINAL, the gravest first.
string[] causes
SourceStatus[] sources
# Metres from the bumper along the path that are known to be clear. Infinite when nothing bounds them.
# NaN only in a status that is played from a recording older than this field.
float32 clear_distance
# Whether the reset service would release a stop now, or let the vehicle creep past an object that holds it at rest.
bool can_reset
# One for each of causes, in their order.
Cause[] details
# Since when the mode has been this one, on the clock of the header. 0 only in a status from a recording older than this field.
builtin_interfaces/Time mode_since
# In SAFE_STOP, what the reset service waits for. Empty if it would release the stop, and in the other modes.
string reset_refusal
# The names of the sources that an operator has taken out of service.
string[] out_of_service
