/** Returns a seeded source of whole numbers below a limit. It is Park and Miller's generator. */
export function randomFrom(seed: number) {
  let state = 1 + ((seed * 2654435761) % 2147483646);
  return (limit: number) => {
    state = (state * 48271) % 2147483647;
    return state % limit;
  };
}
