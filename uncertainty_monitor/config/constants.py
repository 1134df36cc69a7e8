"""Every figure of belief/ and policy/ that is neither a parameter nor fitted.

Each is annotated with its unit, its origin and its meaning. docs/reference/judgement.md has them as a table.
"""

from typing import Annotated as Is

#: The origins: a fact about sensors, vehicles or ROS, a judgement, or a value compared with others on recorded drives.
_FACT, _CHOSEN, _COMPARED = "typical", "chosen", "compared"

# Time
STAMP_AHEAD: Is[float, "s", _CHOSEN, "A stamp this far ahead of its arrival is still on the same clock"] = 0.25
OLDEST_STAMP: Is[float, "s", _CHOSEN, "A stamp up to this old is that old. An older one is on another clock"] = 10.0
USUAL_PERIOD: Is[float, "s", _FACT, "A period not yet measured, and the most that a source may trail another"] = 0.1
CLOCK_DRIFT: Is[float, "s/s", _FACT, "How fast a usual lag may grow"] = 1e-3
FRAMES_KEPT: Is[int, "frames", _CHOSEN, "What a period and a lag are averaged over"] = 8
SILENT_PERIODS: Is[float, "periods", _CHOSEN, "Silence that makes a source unhealthy: two lost frames"] = 2.5
PROBATION: Is[float, "s", _CHOSEN, "How long a source must be sound before it is healthy"] = 0.4
FEW: Is[int, "", _CHOSEN, "The objects, frames or measurements that rule out chance"] = 3

# The vehicle
REST: Is[float, "m/s", _FACT, "Below this the vehicle is at rest"] = 0.1
STANDING: Is[float, "m/s", _FACT, "Below this an object is standing: the noise of a tracked speed"] = 0.5
EGO_WINDOW: Is[float, "s", _CHOSEN, "Over this time the pose is compared with the twist"] = 0.25
EGO_TOLERANCE: Is[float, "", _CHOSEN, "The share by which two accounts of the vehicle's motion may differ"] = 0.25
PLAN_HEADING: Is[float, "rad", _CHOSEN, "A vehicle that heads this far from its plan is not following it"] = 0.6
BRAKING_BUILD_UP: Is[float, "s", _FACT, "The time that comfortable braking takes to build up"] = 2.0

# Tracking
POSITION_NOISE: Is[float, "m", _FACT, "The standard deviation of a detection's centre, if none larger is stated"] = 0.25
PROCESS_NOISE: Is[float, "m²/s³", _FACT, "The spectral density of an object's acceleration"] = 2.5
VEHICLE_SPEED: Is[float, "m/s", _FACT, "The standard deviation of a new vehicle's speed. For a cycle, half"] = 15.0
PERSON_SPEED: Is[float, "m/s", _FACT, "The same for a person"] = 2.5
LEAST_GATE: Is[float, "m", _COMPARED, "How far a detection may always lie from its track"] = 0.9
WIDEST_GATE: Is[float, "m", _COMPARED, "How far it never may"] = 6.0
ASSOCIATION_PENALTY: Is[float, "gates²", _COMPARED, "The cost of another class, or of an unlikely track"] = 0.3
LEAST_SIZE: Is[float, "m", _CHOSEN, "The side that stands in for a missing one"] = 0.1

# Existence
PRIOR: Is[float, "log-odds", _COMPARED, "That a place where something was reported holds an object"] = -1.5
USUAL_EVIDENCE: Is[float, "log-odds", _COMPARED, "What a detection with its source's usual score adds"] = 4.0
SUREST: Is[float, "log-odds", _COMPARED, "The most that an uncalibrated score can give"] = 3.5
MEMORY: Is[float, "s", _COMPARED, "The time in which a frame's evidence fades to 1/e"] = 0.15
LIFETIME: Is[float, "s", _CHOSEN, "How long a track outlives its last detection, and a track's long memory"] = 1.0
DETECTION_RATE: Is[float, "", _FACT, "How often a source detects an object in plain view, until measured"] = 0.85
BEST_DETECTION_RATE: Is[float, "", _CHOSEN, "The most that is believed of it"] = 0.92
RATE_PRIOR: Is[float, "objects", _CHOSEN, "How many observations that first guess is worth"] = 30.0
RATE_MEMORY: Is[float, "objects", _CHOSEN, "How many a detection rate and a scatter remember"] = 2000.0
SHARED_GHOSTS: Is[float, "", _FACT, "How often a source repeats another's ghost, as a share of its rate"] = 0.25
MISS_COST: Is[float, "ghosts", _COMPARED, "What a miss near the path costs"] = 4.0
MISS_COST_ASIDE: Is[float, "ghosts", _COMPARED, "What a miss of a confirmed object elsewhere costs. For others, 1"] = (
    2.0
)
NEAR: Is[float, "m", _CHOSEN, "How far beside the path is near it"] = 2.0
CONFIRMATION: Is[float, "log-odds × s", _COMPARED, "The sum of log-odds over time that confirms a track"] = 0.7
COASTING_TIME: Is[float, "s", _CHOSEN, "How long a confirmed object may go undetected before it is lost"] = 0.45
LOST_MEMORY: Is[float, "s", _CHOSEN, "How long a lost object is remembered after it was last near the path"] = 10.0
HARD_BRAKING: Is[float, "m/s²", _FACT, "How hard a lost object that was going our way is taken to brake"] = 5.0
LOOKAHEAD: Is[float, "s", _CHOSEN, "How far ahead an object's motion is followed"] = 2.0

# Visibility
WIDEST_GAP: Is[int, "degrees", _CHOSEN, "A source that has detected on both sides of this gap sees into it"] = 90
BEYOND: Is[float, "", _CHOSEN, "One range is beyond another at this ratio"] = 1.2
LEAVING_TIME: Is[float, "s", _COMPARED, "An object this soon to cross a view's edge may have left it"] = 0.7
IN_PICTURE: Is[float, "", _CHOSEN, "The share of a box that must lie in an image to be expected there"] = 0.6
LEAST_OVERLAP: Is[float, "", _COMPARED, "The intersection over union that pairs an image box with a 3D one"] = 0.2
OBJECT_HEIGHT: Is[float, "m", _FACT, "The height of a car or a person, which gives an image box a distance"] = 1.6
PITCH_RATIO: Is[float, "rad", _FACT, "The error of a camera's pitch, over the relative one of that height"] = 0.1
VEHICLE_VANISHES: Is[float, "", _CHOSEN, "The probability that a vehicle goes out of sight in plain view"] = 0.02
PERSON_VANISHES: Is[float, "", _CHOSEN, "The same for anything else, or for a group of people"] = 0.35
GROUP: Is[float, "m", _CHOSEN, "People this close together go out of sight together"] = 3.0
BLINDNESS: Is[float, "log-odds", _COMPARED, "The prior against every source going blind at once"] = 4.5

# Source health
CUSUM_THRESHOLD: Is[float, "s", _COMPARED, "The time of plain evidence that establishes a fault"] = 0.55
ONE_ODD_OBJECT: Is[float, "log-odds", _COMPARED, "The part of a frame's evidence that is put down to chance"] = 1.5
PLAIN_EVIDENCE: Is[float, "log-odds", _COMPARED, "Evidence that is plain, of a fault or of an object"] = 2.0
CUSUM_LEAK: Is[float, "s/s", _CHOSEN, "How fast a test falls with no evidence, so that it ends within 5 s"] = 0.25
FAILED_RATE: Is[float, "", _CHOSEN, "What a failed source detects, as a share of what it should"] = 0.1
ASTRAY: Is[float, "m", _COMPARED, "How far sound sources differ on a place, beyond their scatter"] = 0.7
SURE: Is[float, "", _COMPARED, "A source is sure of a detection with this share of its usual score"] = 0.95
SAG: Is[float, "", _COMPARED, "The fall in scores that leaves nothing to trust. Half of it is drift"] = 0.7
RECENT: Is[float, "s", _CHOSEN, "The time over which scores are recent"] = 0.3
USUAL: Is[float, "s", _CHOSEN, "The time over which scores and disagreements are usual"] = 30.0
IMPAIRED_AFTER: Is[float, "s", _FACT, "A predicted failure that outlasts a wiper or a bridge's shadow"] = 1.5

# The mode
RELAPSE_DWELLS: Is[int, "dwells", _CHOSEN, "NOMINAL is left at most twice within this time"] = 10
