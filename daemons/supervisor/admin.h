/* The admin listener: /healthz, /readyz and /metrics. It changes nothing and asks for no login. */
#pragma once

void admin_init(void);

/* Accepts on the admin port of the crew in office, and no longer on an earlier one. */
void admin_follow_crew(void);
