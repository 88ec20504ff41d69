// Signing in, and the choice of a page by the address.
import { get, refresh, stopPolling, token } from "./api.js";
import { policies } from "./policies.js";
import { site } from "./site.js";
import { action, errorBox, field, h } from "./view.js";
import { workflow } from "./workflow.js";
import { submit, workflows } from "./workflows.js";

const pages = new Map(Object.entries({ workflows, workflow, policies, submit }));

function signIn() {
  const errors = errorBox(), input = h("input", { type: "password", id: "token", autocomplete: "current-password", autofocus: "" });
  return [h("section", { class: "narrow" }, h("h1", {}, "Sign in"), h("form", {},
    field("Token", "from the file named token in the gateway's data folder", input),
    action("Sign in", errors, async () => {
      if (!/^[!-~]+$/.test(input.value.trim())) throw new Error("That is not a token.");
      token.set(input.value.trim());
      await get("/policies");
      show();
    }, { class: "main" }), errors))];
}

function show() {
  stopPolling();
  const [, name = "", id = ""] = location.hash.split("/"), nav = document.querySelector("nav");
  nav.hidden = !token.get();
  for (const link of nav.querySelectorAll("a")) link.ariaCurrent = link.hash === "#/" + name.replace(/^workflow$/, "workflows") ? "page" : null;
  document.querySelector("main").replaceChildren(...(token.get() ? (pages.get(name) ?? site)(id.replace(/\W/g, "")) : signIn()));
}

function signOut() {
  token.clear();
  if (!document.getElementById("token")) show();
}

addEventListener("hashchange", show);
addEventListener("refused", signOut);
document.addEventListener("visibilitychange", refresh);
document.getElementById("sign-out").onclick = signOut;
show();
