"""Machines, routers and mirrors on this computer, in network namespaces with no uplink."""
