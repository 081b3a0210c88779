"""Physical constants, in GeV and nb."""

M = 0.938272013  # the proton's mass, used for a neutron's kinematics too
M_NEUTRON = 0.93956556
M_PION = 0.1349766  # the neutral pion's, whose pole is in Ẽ
AXIAL_CHARGE = 1.27
MU_PROTON = 2.792847351
MU_NEUTRON = -1.9130427
ALPHA = 1 / 137.036
NB_GEV2 = 389379.0  # 1 GeV⁻² in nb
