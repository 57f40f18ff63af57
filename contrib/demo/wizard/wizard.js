// Each button sends one command. The answer names the next user task, and so the next form.
import { command } from "./commands.js";
import { logRequest, showProgress } from "./backstage.js";

const returnId = `return-${crypto.randomUUID()}`;
const euros = new Intl.NumberFormat("en", { style: "currency", currency: "EUR" });
const problem = document.querySelector("#problem");
let taskId;

function fill(name, text) {
  for (const slot of document.querySelectorAll(`[data-slot="${name}"]`)) slot.textContent = text;
}

async function fillOffer() {
  const { price, refund } = await command("show-offer", crypto.randomUUID(), { returnId });
  fill("price", euros.format(price));
  fill("deduction", euros.format(refund - price));
  fill("refund", euros.format(refund));
}

function show(id) {
  for (const screen of document.querySelectorAll(".screen")) screen.hidden = screen.id !== id;
  document.querySelector(`#${id} h1`).focus();
  showProgress(id);
}

async function advance(form, fields) {
  const name = form.dataset.command;
  const request = { returnId, taskId, ...fields };
  const answer = await command(name, `${returnId}/${name}`, request, logRequest(name));

  if (fields.sku) {
    fill("item", fields.sku);
    document.querySelector("#picture").setAttribute("href", `#${fields.sku}`);
  }
  if (fields.condition) fill("condition", fields.condition);
  if (answer.element === "accept-refund") await fillOffer();
  taskId = answer.taskId;
  show(answer.state === "ended" ? "settled" : answer.element);
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  const fields = Object.fromEntries(new FormData(form));
  const controls = form.querySelector("fieldset");

  controls.disabled = true;
  problem.textContent = "";
  showProgress(form.id, { waiting: true });
  try {
    await advance(form, fields);
  } catch (error) {
    problem.textContent = error.message;
    showProgress(form.id);
  } finally {
    controls.disabled = false;
  }
});

showProgress("requested");
