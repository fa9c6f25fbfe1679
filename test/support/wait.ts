export { Hopeless, until, type WaitOptions } from '../../dev/services/wait.ts'
