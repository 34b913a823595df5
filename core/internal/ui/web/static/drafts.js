// Keeps what was typed across a reload, for as long as the browser's tab lasts. Never give it a secret.

/**
 * Restores a box's draft, and saves each edit.
 * @param {HTMLInputElement | HTMLTextAreaElement} box @param {string} name tells the box from all others
 * @returns {{save(): void, forget(): void}} save is for a value that a script has set
 */
export function keep(box, name) {
  const key = `draft ${name}`;
  const forget = () => sessionStorage.removeItem(key);
  const save = () => {
    try {
      sessionStorage.setItem(key, box.value);
    } catch {
      forget(); // The storage is full, and an older draft would mislead.
    }
  };
  box.value = sessionStorage.getItem(key) ?? box.value;
  box.addEventListener("input", save);
  return { save, forget };
}
