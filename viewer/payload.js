// Decodes the profile that the page carries. src/web/columns.h describes the bytes.

const Kind = { NUMBERS: 0, RISING: 1, WIDE: 2, TEXTS: 3 };

/** page.html says so itself, since the modules may be among what is lost. */
export const isCutShort = () => !document.getElementById("end");

/** @param {string} text */
function fromBase64(text) {
  const native = /** @type {{fromBase64?: (text: string) => Uint8Array<ArrayBuffer>}} */ (
    Uint8Array
  );
  if (native.fromBase64) return native.fromBase64(text);
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

/**
 * The bytes of one of the page's data blocks, which are deflated and in base 64.
 * @param {Element} block
 */
export async function unpack(block) {
  const packed = new Blob([fromBase64(block.textContent ?? "")]);
  const stream = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** @param {Element} block */
export const unpackJson = async (block) =>
  JSON.parse(new TextDecoder().decode(await unpack(block)));

class Reader {
  at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  number() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  }

  /** @param {Uint32Array} column */
  numbers(column) {
    for (let i = 0; i < column.length; i++) column[i] = this.number();
    return column;
  }

  /** @param {Uint32Array | Float64Array} column */
  differences(column) {
    for (let i = 0, value = 0; i < column.length; i++) {
      const step = this.number();
      column[i] = value += step & 1 ? -(step + 1) / 2 : step / 2;
    }
    return column;
  }

  text() {
    const length = this.number();
    const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
    return decoder.decode(this.bytes.subarray(this.at, (this.at += length)));
  }

  column() {
    const kind = this.number();
    if (kind === Kind.TEXTS) return this.text().split("\n").slice(0, -1);
    const count = this.number();
    if (kind === Kind.NUMBERS) return this.numbers(new Uint32Array(count));
    return this.differences(kind === Kind.WIDE ? new Float64Array(count) : new Uint32Array(count));
  }
}

/**
 * Returns the columns by table and name.
 * @param {Uint8Array} bytes
 */
export function readColumns(bytes) {
  /** @type {Record<string, Record<string, unknown>>} */
  const tables = {};
  for (const reader = new Reader(bytes); reader.at < bytes.length;) {
    const [table, name] = reader.text().split(".");
    const camelCased = name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    (tables[table] ??= {})[camelCased] = reader.column();
  }
  return tables;
}
