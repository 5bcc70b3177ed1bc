"""Servers of a small hosting setup, their services and plan prices."""

SERVERS = {
    "web-1": {"plan": "starter", "cores": 2, "ram_gb": 8, "disk_gb": 120, "disk_used_gb": 78},
    "web-3": {"plan": "standard", "cores": 6, "ram_gb": 24, "disk_gb": 250, "disk_used_gb": 95},
    "db-2": {"plan": "premium", "cores": 16, "ram_gb": 96, "disk_gb": 900, "disk_used_gb": 612},
    "cache-7": {"plan": "standard", "cores": 4, "ram_gb": 48, "disk_gb": 80, "disk_used_gb": 14},
    "batch-5": {"plan": "premium", "cores": 12, "ram_gb": 32, "disk_gb": 640, "disk_used_gb": 224},
}
SERVICES = {"blog": "web-1", "checkout": "web-3", "ledger": "db-2", "login": "cache-7", "reports": "batch-5"}
PLANS = {"starter": 11.5, "standard": 37, "premium": 129}


def get_server(hostname: str) -> dict:
    """Return a server's plan, cores, RAM, disk size and used disk space."""
    key = hostname.strip().lower()
    if key not in SERVERS:
        raise KeyError(f"no such server: {hostname}")
    return dict(SERVERS[key])


def find_host(service: str) -> str:
    """Return the hostname of the server that runs a service."""
    key = service.strip().lower()
    if key not in SERVICES:
        raise KeyError(f"no such service: {service}")
    return SERVICES[key]


def plan_price(plan: str) -> float:
    """Return the monthly price of a hosting plan in dollars."""
    key = plan.strip().lower()
    if key not in PLANS:
        raise ValueError(f"unknown plan {plan!r}, expected one of: {', '.join(PLANS)}")
    return PLANS[key]
