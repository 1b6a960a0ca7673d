export default function RunningChip() {
  return null;
}
