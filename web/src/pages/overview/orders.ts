import { api, got, type Schemas } from "../../api/client";
import { useStartJob } from "../../api/jobs";

export type Order = Pick<Schemas["Order"], "deed" | "gateway">;

export function useOrder() {
  return useStartJob((order: Order & { accepted: string[] }) =>
    got(api.POST("/api/overview/orders", { body: order })),
  );
}
