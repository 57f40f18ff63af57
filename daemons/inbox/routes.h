/* Sends each request to its route, and lets browsers on the allowed origins call them. */
#pragma once

#include "daemons/inbox/inbox.h"

request_handler routes_handle;
