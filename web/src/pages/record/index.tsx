import { useRoute } from "wouter";
import { ExchangeList } from "./ExchangeList";
import { ExchangeView } from "./ExchangeView";

export default function RecordPage() {
  const [isOpen, opened] = useRoute("/record/:id");
  return isOpen ? <ExchangeView key={opened.id} id={opened.id} /> : <ExchangeList />;
}
