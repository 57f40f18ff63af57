// As in lockstep.conf. The demo serves this file with the address of its own inbox.
export const inbox = "http://127.0.0.1:8470";

// Whoever loads the page can read this. Outside a demo, give the page to signed-in users only, or
// send the commands from your own server and hand the browser just the address of the wait.
export const token = "demo-token";
