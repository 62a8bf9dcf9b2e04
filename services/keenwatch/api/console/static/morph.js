// Make an element like a fresh copy of it, changing only what differs, so that focus, pictures and playback survive.
// Children are matched by id, or else by order. One with `data-keep` belongs to a script.

const CLIENT_ATTRIBUTES = new Set(["style", "open"]);

export function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
  } else if (!node.hasAttribute("data-keep")) {
    morphAttributes(node, fresh);
    morphChildren(node, fresh);
  }
}

function morphAttributes(element, fresh) {
  for (const name of element.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !CLIENT_ATTRIBUTES.has(name)) element.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}

function morphChildren(parent, fresh) {
  // Only nodes after the last match are candidates, so none ever has to move, which would lose its focus.
  let next = parent.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    const same = findLike(wanted, next);
    if (same) {
      removeBetween(next, same);
      morph(same, wanted);
      next = same.nextSibling;
    } else {
      parent.insertBefore(wanted, next);
    }
  }
  removeBetween(next, null);
}

function findLike(wanted, first) {
  if (wanted.nodeType !== Node.ELEMENT_NODE) return first?.nodeType === wanted.nodeType ? first : null;
  let node = first;
  while (node && !(node.nodeName === wanted.nodeName && node.id === wanted.id)) node = node.nextSibling;
  return node;
}

function removeBetween(first, stop) {
  for (let node = first; node !== stop; ) {
    const after = node.nextSibling;
    node.remove();
    node = after;
  }
}
