//! Bad input gets the error body and reserves nothing; odd but valid input is kept as text.

use crate::harness::*;

#[test]
fn bad_purchases_are_refused_before_anything_is_spent() {
    on_shared_stack(async |system| {
        let (sale, buyer) = (system.sale(json!({})).await, system.buyer());
        let path = format!("/sales/{sale}/orders");
        let codes =
            ["a\0b", "it's", "<script>", "{", &"x".repeat(10_240)].map(|code| json!({"couponCode": code}).to_string());
        let others = [
            "{",
            "[]",
            r#"{"quantity":0}"#,
            r#"{"quantity":2}"#,
            r#"{"quantity":1.5}"#,
            r#"{"qty":1}"#,
            &"[".repeat(9_000),
        ];
        for body in codes.into_iter().chain(others.map(String::from)) {
            Reply::to(buyer.request("POST", &path).body(body)).await.assert_refused(400, "invalid_request");
        }
        buyer.buy_with(&sale, &"k".repeat(300), json!(null)).await.assert_refused(400, "invalid_request");
        Reply::to(buyer.request("POST", &path).body(" ".repeat(100_000))).await.assert_refused(413, "too_large");
        Reply::to(buyer.request("POST", &path).header("x-pad", "x".repeat(20_000)))
            .await
            .assert_refused(413, "too_large");
        Reply::to(buyer.request("DELETE", &path)).await.assert_refused(405, "method_not_allowed");
        once_sure(async || buyer.buy("no-such-sale").await).await.assert_refused(404, "not_found");
        buyer.get("/orders/%00").await.assert_refused(404, "not_found");
        buyer.get("/nothing").await.assert_refused(404, "not_found");
        for claims in [json!({"sub": "a\0b"}), json!({"sub": "x".repeat(129)}), json!({"sub": "late", "exp": 1})] {
            system.buyer_with(claims).buy(&sale).await.assert_refused(401, "unauthorized");
        }
        system.until_books(&sale, 10, 0).await;

        // The buyer's one attempt is still there, and a body from Windows with no Content-Type is fine.
        Reply::to(buyer.request("POST", &path).body("\u{feff}{\r\n\"quantity\": 1\r\n}\r\n")).await.order_id();
    });
}

#[test]
fn odd_titles_and_user_ids_stay_plain_text() {
    on_shared_stack(async |system| {
        let title = "<script>'\"{茶}; DROP TABLE sales";
        let sale = system.sale(json!({"title": title, "startsAt": "2020-01-01T08:00:00+08:00"})).await;
        let shown = system.buyer().get(&format!("/sales/{sale}")).await.body;
        assert_eq!((&shown["title"], &shown["startsAt"]), (&json!(title), &json!("2020-01-01T00:00:00Z")));
        for name in ["o'brien \"x\"", "<script>", "{a}|b", "张三"] {
            let buyer = system.buyer_with(json!({"sub": fresh(name)}));
            buyer.win(&sale, json!(null)).await;
            assert_eq!(buyer.notices(1).await, ["confirmed"]);
        }
        for name in ["a\0b".to_owned(), "x".repeat(10_240)] {
            let sign_in = system.buyer().request("POST", "/sessions").json(&json!({"userId": name}));
            Reply::to(sign_in).await.assert_refused(400, "invalid_request");
        }
        for title in ["a\0b".to_owned(), "x".repeat(10_240)] {
            let refused =
                system.admin("PUT", &format!("/sales/{sale}"), System::sale_body(json!({"title": title}))).await;
            refused.assert_refused(400, "invalid_request");
            assert!(refused.body["message"].as_str().unwrap().contains("title"));
        }
    });
}

#[test]
fn a_mistake_is_told_by_its_field_and_cause_in_the_callers_language() {
    on_shared_stack(async |system| {
        let (sale, buyer) = (system.sale(json!({})).await, system.buyer());
        let url = format!("{}/admin/v1/sales/{sale}", system.status.admin);
        let put =
            |changes| system.http.put(&url).bearer_auth(&system.status.admin_token).json(&System::sale_body(changes));
        let buy = buyer.request("POST", &format!("/sales/{sale}/orders")).json(&json!({"couponCode": "WEL COME"}));
        for (request, english, chinese) in [
            (put(json!({"startsAt": "2030-03-01T10:00:00"})), "startsAt: has no time zone", "startsAt：缺少时区"),
            (put(json!({"title": " "})), "title: a title cannot be blank", "title：标题不能为空"),
            (buy, "couponCode: a coupon code cannot contain spaces", "couponCode：优惠码不能包含空格"),
            (
                buyer.request("GET", "/orders?limit=many"),
                "limit: must be a whole number, with no quotes or decimal point",
                "limit：必须是整数，不带引号或小数点",
            ),
        ] {
            for (language, words) in [("en", english), ("zh-CN", chinese)] {
                let refused = Reply::to(request.try_clone().unwrap().header("Accept-Language", language)).await;
                refused.assert_refused(400, "invalid_request");
                let message = refused.body["message"].as_str().unwrap();
                assert!(message.contains(words) && !message.contains("column"), "{message}");
            }
        }
    });
}
