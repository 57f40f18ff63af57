// All that a page needs to talk to Lockstep.
import { inbox, token } from "./settings.js";

const ATTEMPTS = 8;
const PREFER = { Prefer: "wait=20" };

const ENDINGS = {
  incident: "The process has stopped at an incident.",
  undelivered: "The engine did not take this step.",
};

// Repeating is safe: the same key runs the function once, and joins the same wait.
async function fetchPatiently(path, options) {
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const response = await fetch(new URL(path, inbox), options).catch(() => null);
    if (response && response.status !== 503) return response;
    const seconds = Number(response?.headers.get("Retry-After")) || attempt / 4;
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  }
  throw new Error("The shop cannot be reached. Please try again.");
}

// Resolves to the answer's body, however long the process takes. `observe` sees the final answer.
export async function command(name, key, request, observe = () => {}) {
  let response = await fetchPatiently(`/commands/${name}`, {
    method: "POST",
    headers: {
      ...PREFER,
      Authorization: `Bearer ${token}`,
      "Content-Type": "application/json",
      "Idempotency-Key": `"${key}"`,
    },
    body: JSON.stringify(request),
  });
  while (response.status === 202) {
    response = await fetchPatiently(response.headers.get("Location"), { headers: PREFER });
  }

  const answer = await response.json();
  observe(response.status, answer);
  if (!response.ok) throw new Error(ENDINGS[answer.state] ?? answer.detail);
  return answer;
}
