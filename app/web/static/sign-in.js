import { send } from "./api.js";

const form = document.querySelector("form");
const problem = form.querySelector(".error");

// The fragment, which no server or proxy sees, is a ticket or the page or report that was asked for.
const fragment = location.hash.slice(1);
const page = fragment.startsWith("/") ? location.hash : "";
const enter = () => location.replace(fragment.startsWith("/v1/") ? fragment : `/${page}`);

async function signIn(key, whyRefused) {
  try {
    await send("POST", "/sign-in", { key });
    enter();
    return true;
  } catch (error) {
    problem.textContent = error.status === 401 ? whyRefused : error.message;
    problem.hidden = false;
    return false;
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(form.elements.key.value, "That key is wrong or has been revoked.");
});
addEventListener("hashchange", () => location.reload());

const spent = "This link has been used or has expired. Sign in with a key.";
const ticket = page ? "" : fragment;
if (ticket) history.replaceState(null, "", "/sign-in");
if (!ticket || !(await signIn(ticket, spent))) {
  // A link from another site arrives without the cookie, though the session may be open.
  if ((await fetch("/", { redirect: "manual" })).ok) enter();
}
