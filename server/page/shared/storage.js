// What the browser keeps for the page. Storage may be full or switched off, and the page then works without it.

// Several ushers may share one origin, each under its own path.
export const prefix = `usher ${location.pathname} `;

function area(storage) {
  return {
    get(name) {
      try {
        return JSON.parse(storage().getItem(prefix + name));
      } catch {
        return null;
      }
    },
    // set removes the entry if the value is null.
    set(name, value) {
      try {
        if (value === null) storage().removeItem(prefix + name);
        else storage().setItem(prefix + name, JSON.stringify(value));
      } catch {
        // The value lasts as long as the page does.
      }
    },
    clear() {
      try {
        Object.keys(storage()).filter(key => key.startsWith(prefix)).forEach(key => storage().removeItem(key));
      } catch {
        // Nothing has been kept.
      }
    },
  };
}

export const browserStorage = area(() => localStorage);
export const tabStorage = area(() => sessionStorage);
