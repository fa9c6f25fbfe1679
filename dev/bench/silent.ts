import type { Logger } from '../../sdk/index.ts'

const ignore = (): void => undefined

export const silent: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore }
