// Keeps a reviewer signed in when they follow a notice's link. Unlike a cookie, localStorage belongs to one port alone.
// The page also works without this script, but then each link asks for the token.
const form = document.forms[0];

if (form.id === "signed-in") {
  localStorage.setItem("session", form.elements.session.value);
  history.replaceState(null, ""); // A reload then sends no form again.
} else if (form.id === "signed-out") {
  localStorage.removeItem("session");
} else if (localStorage.getItem("session")) {
  form.elements.session.value = localStorage.getItem("session");
  form.hidden = true;
  form.submit();
}
