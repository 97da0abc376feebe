// The template tag. It inserts strings only as text nodes and attribute values, never as markup.

import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);
