export interface Unused {
  a: number;
  b: number;
  c: number;
  d: number;
}

export function mixBits(seed: number, rounds: number): number {
  let x = seed;
  for (let i = 0; i < rounds; i++) x = (Math.imul(x, 1103515245) + 12345) ^ (x >> 7); // the loop
  return x;
}
