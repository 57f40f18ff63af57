// The panel beside the forms. It only explains; the wizard works without it.
const stages = [...document.querySelectorAll("#process li")];

// While an answer is awaited, the page knows only that the process is somewhere before the next form.
export function showProgress(screen, { waiting = false } = {}) {
  const here = stages.findIndex((stage) => stage.dataset.screen === screen);
  const next = stages.findIndex((stage, index) => index > here && stage.dataset.screen);
  stages.forEach((stage, index) => {
    if (index < here || (index === here && (waiting || next < 0))) stage.className = "done";
    else if (index === here) stage.className = "current";
    else stage.className = waiting && index < next ? "running" : "";
  });
}

// Adds a request to the list, and returns the function that adds its answer.
export function logRequest(name) {
  const entry = document.querySelector("#request").content.firstElementChild.cloneNode(true);
  const sent = performance.now();
  entry.querySelector(".path").textContent = `/commands/${name}`;
  document.querySelector("#requests").append(entry);

  return (status, answer) => {
    entry.className = status < 400 ? "answered" : "refused";
    entry.querySelector(".status").textContent = status;
    entry.querySelector(".answer").textContent = answer.element ?? answer.state ?? answer.title;
    entry.querySelector(".time").textContent = `${((performance.now() - sent) / 1000).toFixed(2)} s`;
  };
}
