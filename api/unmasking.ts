import { invalid } from '../runtime/worker/documents.ts'
import { HIDDEN } from '../runtime/worker/secrets.ts'

/** The pieces of a value that its masked form hides, in order. */
function hiddenPieces(value: string, masked: string): string[] {
  const literals = masked.split(HIDDEN).map((literal) => literal.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'))
  return new RegExp(`^${literals.join('(.*)')}$`, 's').exec(value)?.slice(1) ?? []
}

/**
 * Puts the secrets of a stored value back into an edit of its masked form, such as a URL with another host. A mask is
 * never stored in a secret's place.
 */
export function unmask(key: string, edited: string, stored: string, masked: string): string {
  if (!edited.includes(HIDDEN) || (masked === stored && stored.includes(HIDDEN))) return edited
  const [first = '', ...rest] = edited.split(HIDDEN)
  const pieces = hiddenPieces(stored, masked)
  // Text that is typed on to a whole secret's mask is far more likely a slip than a longer secret.
  if (pieces.length !== rest.length || (masked === HIDDEN && edited !== HIDDEN)) {
    throw invalid(
      `${key} holds ${HIDDEN}, and it is not clear which secret that stands for. Type the secret in its place.`,
    )
  }
  return first + rest.map((literal, index) => `${pieces[index] ?? ''}${literal}`).join('')
}
